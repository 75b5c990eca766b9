include!("../support.rs");

fn keep(cx: &Ctx<MySeller>) -> Http {
    Http::clone(cx.upstream())
}
