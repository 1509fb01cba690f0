//! Connections: certificates, timeouts, and the proxy for each address.

use std::sync::{Arc, OnceLock};

use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy, ProxyProtocol};

use super::retry::Failure;
use super::settings::{timeout, variable};
use crate::PARALLEL_REQUESTS;

/// One pool of connections for each way to a server.
#[derive(Default)]
pub(super) struct Agents {
    direct: OnceLock<Agent>,
    by_http_proxy: OnceLock<Agent>,
    by_https_proxy: OnceLock<Agent>,
}

impl Agents {
    /// The variables are read as curl and Python read them. ureq alone would use any one of them for all schemes.
    pub(super) fn for_address(&self, uri: &Uri) -> Result<&Agent, Failure> {
        let (agent, names) = match uri.scheme_str() {
            Some("https") => (&self.by_https_proxy, ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
            _ => (&self.by_http_proxy, ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
        };
        let is_exempt = variable(&["no_proxy", "NO_PROXY"]).is_some_and(|list| is_listed(uri, &list));
        let proxy = match variable(&names) {
            Some(proxy) if !is_exempt => proxy,
            _ => return Ok(self.direct.get_or_init(|| agent_with(None))),
        };
        match Proxy::new(&proxy) {
            Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
                Ok(agent.get_or_init(|| agent_with(Some(proxy))))
            }
            // The value is not shown: it may hold a password.
            _ => Err(Failure::refusal(format!(
                "{} or ALL_PROXY is not the address of an HTTP proxy, and SOCKS is not supported",
                names[1]
            ))),
        }
    }
}

/// Whether the `no_proxy` list has the host of `uri`, or a domain above it.
fn is_listed(uri: &Uri, list: &str) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase();
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    list.to_ascii_lowercase().split(',').map(str::trim).any(|entry| {
        let domain = entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches(['*', '.']);
        entry == "*" || host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    })
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake on every system")]
fn agent_with(proxy: Option<Proxy>) -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let timeout = Some(timeout());
    Agent::config_builder()
        .proxy(proxy)
        .tls_config(tls.build())
        .user_agent(concat!("ggufix/", env!("CARGO_PKG_VERSION")))
        .accept_encoding("identity")
        .http_status_as_error(false)
        .max_redirects(0)
        .max_idle_connections(2 * PARALLEL_REQUESTS)
        .max_idle_connections_per_host(PARALLEL_REQUESTS)
        .timeout_resolve(timeout)
        .timeout_connect(timeout)
        .timeout_recv_response(timeout)
        .timeout_per_read(timeout)
        .timeout_per_write(timeout)
        .build()
        .new_agent()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_covers_a_host_and_those_below_it() {
        let listed = |list| is_listed(&"https://cdn.Example.org:8443/m".parse().unwrap(), list);
        assert!(
            ["*", "a, example.org", ".example.org", "*.example.org", "cdn.example.org:8443"].into_iter().all(listed)
        );
        assert!(!["ample.org", "a,,b", "example.org:1", "cdn"].into_iter().any(listed));
    }
}
