include!("../support.rs");

#[derive(Serialize)]
struct Review<'a> {
    why: adcp::mode::Proof<'a, Live>,
}
