include!("../support.rs");

impl MySeller {
    fn helper(&self) {}
}
