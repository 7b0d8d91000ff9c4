import os
import shutil
from importlib.util import find_spec

import pytest


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The site is started once. While it runs, this process's sockets are in its network."""
    if os.geteuid() != 0:
        pytest.skip("the site's namespaces need root")
    if not shutil.which("krb5kdc") or not find_spec("kerberos"):
        pytest.skip("the site needs the packages that .ci/run installs")
    from kerberized import KerberizedSite

    site = KerberizedSite(tmp_path_factory.mktemp("site"))
    try:
        site.start()
        with site.sandbox.network():
            yield site
    finally:
        site.stop()
