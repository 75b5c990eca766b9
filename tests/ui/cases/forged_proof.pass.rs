include!("../support.rs");

fn prove(cx: &Ctx<MySeller>) -> Option<adcp::mode::Proof<'_, Live>> {
    cx.live()
}
