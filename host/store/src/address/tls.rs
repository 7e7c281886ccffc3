//! The `ssl…` parameters of a PostgreSQL URL.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::Parameters;

const SSL_MODES: [&str; 6] = [
    "disable",
    "allow",
    "prefer",
    "require",
    "verify-ca",
    "verify-full",
];

/// In ascending order, which is also their order as text.
const PROTOCOL_VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

pub(super) struct TlsSettings {
    pub is_required: bool,
    roots: Arc<RootCertStore>,
    crl_file: Option<String>,
    /// The paths in `sslcert` and `sslkey`.
    client_files: Option<(String, String)>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_sni: bool,
}

fn read_pem_file<T: PemObject>(parameter: &str, path: &str) -> Result<Vec<T>, String> {
    let items: Vec<T> = T::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| format!("{parameter}={path}: {error}"))?;
    if items.is_empty() {
        return Err(format!("{parameter}={path}: it has no such PEM section"));
    }
    Ok(items)
}

impl TlsSettings {
    /// TLS is required unless `sslmode=disable`, or `is_local` and no parameter asks for it.
    pub fn take_from(parameters: &mut Parameters, is_local: bool) -> Result<Self, String> {
        let (root_file, crl_file) = (parameters.take("sslrootcert"), parameters.take("sslcrl"));
        let client_files = match (parameters.take("sslcert"), parameters.take("sslkey")) {
            (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
            (None, Some(_)) => return Err("sslkey needs sslcert".into()),
            (None, None) => None,
        };
        let is_required = match parameters.take_choice("sslmode", &SSL_MODES)? {
            Some("disable") => false,
            None | Some("allow" | "prefer") => {
                !is_local || root_file.is_some() || client_files.is_some()
            }
            Some(_) => true,
        };

        let min_version = parameters.take_choice("ssl_min_protocol_version", &PROTOCOL_VERSIONS)?;
        let max_version =
            parameters.take_choice("ssl_max_protocol_version", &PROTOCOL_VERSIONS[2..])?;
        let allowed = min_version.unwrap_or("TLSv1.2")..=max_version.unwrap_or("TLSv1.3");
        let versions = [("TLSv1.2", &TLS12), ("TLSv1.3", &TLS13)]
            .into_iter()
            .filter_map(|(name, version)| allowed.contains(&name).then_some(version));

        let mut roots = RootCertStore::empty();
        if is_required {
            roots.add_parsable_certificates(match root_file.filter(|file| file != "system") {
                Some(file) => read_pem_file::<CertificateDer>("sslrootcert", &file)?,
                None => rustls_native_certs::load_native_certs().certs,
            });
        }
        let settings = Self {
            is_required,
            roots: roots.into(),
            crl_file: crl_file.filter(|_| is_required),
            client_files: client_files.filter(|_| is_required),
            versions: versions.collect(),
            sends_sni: parameters.take_choice("sslsni", &["0", "1"])? != Some("0"),
        };
        settings.build_connector().map(|_| settings)
    }

    /// Reads `sslcert`, `sslkey` and `sslcrl` again, so that a new connection uses renewed files.
    pub fn build_connector(&self) -> Result<MakeRustlsConnect, String> {
        #[expect(deprecated, reason = "ring builds with no tools but a C compiler")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&self.versions)
            .map_err(|_| "ssl_min_protocol_version is above ssl_max_protocol_version")?;
        let builder = match &self.crl_file {
            Some(file) => builder.with_webpki_verifier(
                WebPkiServerVerifier::builder_with_provider(self.roots.clone(), provider)
                    .with_crls(read_pem_file("sslcrl", file)?)
                    .build()
                    .map_err(|error| format!("sslcrl={file}: {error}"))?,
            ),
            None => builder.with_root_certificates(self.roots.clone()),
        };
        let mut config = match &self.client_files {
            Some((certificate_file, key_file)) => {
                let chain = read_pem_file("sslcert", certificate_file)?;
                let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| {
                    format!("sslkey must be an unencrypted PEM private key: {key_file}: {error}")
                })?;
                builder
                    .with_client_auth_cert(chain, key)
                    .map_err(|error| format!("sslcert and sslkey: {error}"))?
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_sni;
        // `sslnegotiation=direct` requires it, and servers before PostgreSQL 17 ignore it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}
