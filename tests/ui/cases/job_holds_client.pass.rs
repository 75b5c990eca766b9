include!("../support.rs");

#[derive(Serialize)]
struct Review {
    through: String,
}
