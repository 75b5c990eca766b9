include!("../support.rs");

#[derive(Serialize)]
struct Review<'a> {
    why: &'a str,
}
