//! TLS, and the operator's proxy.

use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use serde_json::json;

use super::{allow, fetch, networked};
use crate::harness::{Host, Setup, Upstream};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority() -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test");
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// The URL of a server on loopback that answers one request, with a certificate for `name`.
fn https_server(authority: &Authority, name: &str) -> String {
    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new([name.to_owned()]).unwrap();
    let chain = vec![params.signed_by(&key, authority).unwrap().der().clone()];
    #[expect(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))
        .unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || -> std::io::Result<()> {
        let session = rustls::ServerConnection::new(Arc::new(config)).unwrap();
        let mut stream = rustls::StreamOwned::new(session, listener.accept()?.0);
        for line in BufReader::new(&mut stream).lines() {
            if line?.is_empty() {
                break;
            }
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\nsecure")?;
        stream.flush()
    });
    url
}

async fn trusting(authority: &Authority, config: String) -> Host {
    let host = Host::with(Setup {
        config,
        env: vec![("SSL_CERT_FILE".into(), "roots.pem".into())],
        files: vec![("roots.pem".into(), authority.pem())],
        ..Setup::default()
    })
    .await;
    host.add_probe("probe", networked()).await;
    host
}

#[tokio::test]
async fn https_needs_a_certificate_for_the_host_from_one_of_the_systems_roots() {
    let trusted = authority();
    let good = https_server(&trusted, "127.0.0.1");
    let misnamed = https_server(&trusted, "localhost");
    let unknown = https_server(&authority(), "127.0.0.1");
    let host = trusting(&trusted, allow(&[&good, &misnamed, &unknown])).await;
    assert_eq!(host.probe(fetch(&good)).await.result()["body"], "secure");
    for url in [misnamed, unknown] {
        host.probe(fetch(&url)).await.denied("did not trust");
    }
}

#[tokio::test]
async fn loopback_bypasses_a_configured_proxy_and_a_proxy_in_the_environment() {
    let server = Upstream::answering(json!(1)).await;
    let proxy = Upstream::answering(json!("from the proxy")).await;
    let node = json!({"node_id": "a", "endpoint": server.url, "capabilities": ["test.work"]});
    for proxy_setting in [format!("network.proxy = {:?}", proxy.url), String::new()] {
        let variables = [
            ("HTTP_PROXY", &*proxy.url),
            ("NO_PROXY", ""),
            ("no_proxy", ""),
        ];
        let host = Host::with(Setup {
            config: allow(&[&server.url]) + &proxy_setting,
            env: variables
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
            ..Setup::default()
        })
        .await;
        host.add_probe("probe", networked()).await;
        assert_eq!(host.probe(fetch(&server.url)).await.result()["body"], "1");
        host.post("agents", node.clone()).await.ok();
        assert_eq!(host.invoke("test.work", json!({})).await.result(), 1);
    }
    assert_eq!(proxy.connections(), 0);
}
