include!("../support.rs");

fn save(_secret: Secret<Live>) -> serde_json::Result<String> {
    serde_json::to_string("GAM_TOKEN")
}
