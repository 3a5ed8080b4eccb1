fn sum(a: u32, b: u32) -> u32 {
    a + b
}

fn main() {
    println!("{}", sum(1, 2));
}

#[test]
fn adds() {
    assert_eq!(sum(1, 2), 3);
}
