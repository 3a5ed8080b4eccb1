// A project on which agents have been at work, and the way to each screen of it.

import { follow, press, see } from "./support.js";

const CART = `from dataclasses import dataclass, field
from decimal import Decimal


@dataclass
class Cart:
    """What a customer is about to buy."""

    items: list = field(default_factory=list)

    def add(self, product, quantity=1):
        self.items.append((product, quantity))

    def remove(self, product):
        self.items = [item for item in self.items if item[0] != product]

    def is_empty(self):
        return not self.items

    def count(self):
        return sum(quantity for _, quantity in self.items)

    def total(self):
        return sum(product.price * quantity for product, quantity in self.items)
`;

const WORK = `sed -i 's/^        self.items.append/        if quantity < 1:\\n            raise ValueError("quantity must be at least 1")\\n&/' shop/cart.py
git commit -qam 'Refuse empty quantities'
sed -i 's/def total(self)/def total(self, discount=Decimal(0))/; s/return sum(product/gross = sum(product/' shop/cart.py
echo '        return (gross * (1 - discount)).quantize(Decimal("0.01"))' >>shop/cart.py
git mv shop/util.py shop/money.py
mkdir tests; printf 'def test_discount():\\n    assert True\\n' >tests/test_cart.py
git add -A; git commit -qm 'Add discounts to the total'
echo 'export SHOP_ENV=dev' >.envrc`;

export function stage(world) {
  world.sh(
    `mkdir shop; printf %s "$0" >shop/cart.py; seq 30 >shop/util.py; git add -A; git commit -qm Start`,
    CART,
  );
  world.agent("discounts", WORK);
  world.sh(`belljar checkpoint create discounts before-tests
    belljar exec discounts -- python3 -c 'print("3 passed")'
    belljar exec discounts -- sh -c 'curl -sf http://packages.example.com || exit 1' || true
    belljar create search --overlay --ask
    belljar spawn search -- python3 -m http.server 8000
    belljar spawn search -- curl -s http://api.example.com
    belljar create nightly --no-workspace; belljar stop nightly`);
}

/** Each leads on from the one before. */
export const SCREENS = {
  overview: (page) => see(page, "changes to review"),
  async review(page) {
    await follow(page, "changes to review");
    await follow(page, "cart.py");
    await see(page, "ValueError");
  },
  async question(page) {
    await press(page, "Apply all");
    await see(page, "Apply all changes?");
  },
  async activity(page) {
    await page.keyboard.press("Escape");
    await follow(page, "Activity");
    await press(page.locator(".event", { hasText: "3 passed" }), "Output");
    await see(page.locator(".log"), "3 passed");
  },
  async terminal(page) {
    await follow(page, "Terminal");
    await press(page, "Open a shell");
    await see(page, "Attached");
    await page.keyboard.type("git log --oneline | cat\n");
    await see(page, "Refuse empty");
  },
  async ports(page) {
    await follow(page, "Ports and app");
    await see(page, "None is deployed");
  },
  async checkpoints(page) {
    await follow(page, "Checkpoints");
    await see(page, "before-tests");
  },
};
