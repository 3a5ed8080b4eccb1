// Makes the README's picture. Given a folder, it puts every screen there, in both themes and widths.

import { join } from "node:path";

import { SCREENS, stage } from "./test/scene.js";
import { launch, World } from "./test/support.js";

const [folder] = process.argv.slice(2);
const browser = await launch();
const world = new World(browser);
try {
  stage(world);
  for (const colorScheme of folder ? ["light", "dark"] : ["light"]) {
    for (const width of folder ? [1280, 390] : [1280]) {
      const page = await world.open({ colorScheme, viewport: { width, height: 760 } });
      for (const [name, reach] of Object.entries(SCREENS).slice(0, folder ? undefined : 2)) {
        await reach(page);
        if (folder)
          await page.screenshot({ path: join(folder, `${name}-${colorScheme}-${width}.png`) });
      }
      if (!folder)
        await page.screenshot({ path: join(import.meta.dirname, "../docs/console.png") });
      await page.close();
    }
  }
} finally {
  await world.close();
  await browser.close();
}
