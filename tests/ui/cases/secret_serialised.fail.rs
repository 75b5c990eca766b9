include!("../support.rs");

fn save(secret: Secret<Live>) -> serde_json::Result<String> {
    serde_json::to_string(&secret)
}
