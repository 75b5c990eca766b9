include!("../support.rs");

#[adcp::platform]
impl MySeller {
    fn helper(&self) {}
}
