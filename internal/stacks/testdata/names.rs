mod shop {
    pub struct Till(pub usize);

    impl Till {
        #[inline(never)]
        pub fn ring(&mut self) {
            println!("{}", self.0); // line:ring
            self.0 += 1;
        }
    }
}

fn main() {
    let mut till = shop::Till(std::env::args().count());
    till.ring();
    unsafe { std::ptr::read_volatile(&till.0) };
}
