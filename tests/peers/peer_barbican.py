"""Barbican, with simple_crypto and SQLite. It fills an order before it answers."""

import base64
import secrets

PACKAGES = ("barbican==23.0.0", "gunicorn")
SERVICE = "key-manager"
CONTRACT = ("tests/contract/test_key_manager.py",)
TYPES = ("OS::Barbican::",)


def start(site):
    url = f"http://{(address := f'127.0.0.1:{site.free_port()}')}"
    (site.folder / ".barbican").mkdir()
    site.configure(
        ".barbican/barbican.conf",
        {
            "DEFAULT": {"host_href": url, "db_auto_create": "true"},
            "database": {"connection": f"sqlite:///{site.folder}/barbican.db"},
            "simple_crypto_plugin": {
                "kek": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
            },
            "keystone_authtoken": site.authtoken,
        },
    )
    paste = site.bin.parent / "etc/barbican/barbican-api-paste.ini"
    app = f"paste.deploy:loadapp('config:{paste}')"
    site.spawn("barbican", "gunicorn", "--bind", address, "--timeout", 300, app)
    site.await_answer(url)
    return url


def held(api):
    return {
        each[f"{kind}_ref"]
        for kind in ("secret", "container", "order")
        for each in api.list(SERVICE, f"/{kind}s", limit=100)
    }
