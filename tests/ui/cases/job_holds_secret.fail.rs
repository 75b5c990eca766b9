include!("../support.rs");

#[derive(Serialize)]
struct Review {
    token: Secret<Live>,
}
