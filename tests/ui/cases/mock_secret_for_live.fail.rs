include!("../support.rs");

fn route(server: Server<MySeller>) -> Server<MySeller> {
    server.live("https://ads.example", Mock::secret("token"))
}
