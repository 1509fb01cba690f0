"""Downloads FILE of REPOSITORY into the Hub's cache, and prints as JSON what huggingface_hub learns on the way."""

import json
import sys

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, list_repo_files
from huggingface_hub.errors import HfHubHTTPError


def main(repository: str, file: str, revision: str) -> None:
    try:
        metadata = get_hf_file_metadata(hf_hub_url(repository, file, revision=revision))
    except HfHubHTTPError as error:
        print(json.dumps({"error": type(error).__name__}))
        return
    hf_hub_download(repository, file, revision=revision)
    files = list_repo_files(repository, revision=revision)
    print(json.dumps({"commit": metadata.commit_hash, "etag": metadata.etag, "size": metadata.size, "files": files}))


if __name__ == "__main__":
    main(*sys.argv[1:])
