include!("../support.rs");

fn prove(_: &Ctx<MySeller>) -> Option<adcp::mode::Proof<'_, Live>> {
    Some(adcp::mode::Proof { request: std::marker::PhantomData })
}
