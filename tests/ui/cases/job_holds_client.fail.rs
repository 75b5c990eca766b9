include!("../support.rs");

#[derive(Serialize)]
struct Review {
    through: Http,
}
