//! The URLs behind an address, for a caller that makes the requests itself, as a web page does.

use std::io;
use std::path::PathBuf;

use crate::address::{Address, intended_address};
use crate::place::{HubPlace, PUBLIC_HUB, encode, is_public_hub, stays_inside};
use crate::tag;

/// What an address stands for.
pub enum Links {
    /// A place in a repository on the Hub.
    Repository(Repository),
    /// A file or folder on any other server, or in a bucket on the Hub.
    Server {
        /// Its URL, without the query.
        path: PathBuf,
        /// It may be a signature, so it goes with every request.
        query: String,
    },
}

/// A repository on the Hub, and the file or folder in it that an address names.
pub struct Repository {
    endpoint: String,
    place: HubPlace,
}

impl Links {
    /// Takes `address` apart. It is known not to be a path, so a name such as `owner/repo:Q4_K_M` needs no scheme.
    ///
    /// `endpoint` is the address of a mirror of the Hub, if one is used.
    pub fn of(address: &str, endpoint: Option<&str>) -> io::Result<Self> {
        let endpoint = endpoint.unwrap_or(PUBLIC_HUB).trim().trim_end_matches('/');
        let Some(hub) = Address::of(endpoint).filter(|hub| hub.scheme != "hf") else {
            return Err(io::Error::other("the address of the Hub's mirror must begin with https:// or http://"));
        };
        let address = intended_address(address).unwrap_or_else(|| address.into());
        let Some(address) = Address::of(&address) else {
            return Err(io::Error::other("an address must begin with https://, http:// or hf://"));
        };
        if !address.credentials.is_empty() {
            return Err(io::Error::other("an address with a name or password in it cannot be used here"));
        }
        if let Some(place) = HubPlace::of(&address, &hub).map_err(io::Error::other)? {
            if place.repo.is_bucket() {
                let path = place.repo.url_of(endpoint, "", &place.file).into();
                return Ok(Self::Server { path, query: String::new() });
            }
            return Ok(Self::Repository(Repository { endpoint: endpoint.into(), place }));
        }
        if is_public_hub(&address) {
            return Err(io::Error::other("this page of the Hub does not name a repository, a folder or a file"));
        }
        let path = format!("{}://{}{}", address.scheme, address.host, address.path);
        Ok(Self::Server { path: path.into(), query: address.query.into() })
    }
}

impl Repository {
    /// The `hf://` address of the repository.
    pub fn root(&self) -> PathBuf {
        self.place.repo.path_of("")
    }

    /// The `hf://` address of the file or folder. A tag chooses among `files`, the names of all in the repository.
    pub fn path(&self, files: &[String]) -> io::Result<PathBuf> {
        let file = match &self.place.tag {
            Some(wanted) => tag::choose(files, wanted).map_err(io::Error::other)?,
            None => &self.place.file,
        };
        Ok(self.place.repo.path_of(file))
    }

    /// Where the Hub describes the revision, with its commit in `sha` and its files in `siblings`.
    pub fn revision_url(&self) -> String {
        let repo = &self.place.repo;
        format!("{}/api/{}/{}/revision/{}", self.endpoint, repo.kind, repo.id, encode(repo.revision()))
    }

    /// The `hf://` address and the URL of `file` at `commit`. `None` for a name that would leave the repository.
    pub fn file(&self, commit: &str, file: &str) -> Option<(PathBuf, String)> {
        if !stays_inside(file) || !stays_inside(commit) {
            return None;
        }
        let repo = &self.place.repo;
        Some((repo.path_of(file), repo.url_of(&self.endpoint, commit, file)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_of_the_hub_gives_the_urls_of_its_repository() {
        let Ok(Links::Repository(repository)) = Links::of("https://hf.co/o/r/blob/v1/Q4/m.gguf", None) else {
            unreachable!()
        };
        assert_eq!(repository.path(&[]).unwrap(), PathBuf::from("hf://o/r@v1/Q4/m.gguf"));
        assert_eq!(repository.revision_url(), "https://huggingface.co/api/models/o/r/revision/v1");
        assert_eq!(
            repository.file("abc", "Q4/a b.gguf").unwrap().1,
            "https://huggingface.co/o/r/resolve/abc/Q4/a%20b.gguf"
        );
        assert_eq!(repository.file("abc", "../m.gguf"), None);
    }

    #[test]
    fn a_tag_chooses_among_the_files() {
        let Ok(Links::Repository(repository)) = Links::of("o/r:Q8_0", None) else { unreachable!() };
        let files = ["m-Q4_0.gguf", "m-Q8_0.gguf"].map(String::from);
        assert_eq!(repository.path(&files).unwrap(), PathBuf::from("hf://o/r/m-Q8_0.gguf"));
    }
}
