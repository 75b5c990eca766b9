include!("../support.rs");

fn keep(cx: &Ctx<MySeller>) -> &Http {
    cx.upstream()
}
