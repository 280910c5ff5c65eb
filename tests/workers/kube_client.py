"""Copied into test repros: a small client for the cell's own cluster."""

import base64
import json
import ssl
import time
import urllib.error
import urllib.request
from pathlib import Path

config = json.loads(Path("kubeconfig").read_text())
cluster = config["clusters"][0]["cluster"]
context = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())

VARIES = {"uid", "resourceVersion", "creationTimestamp", "managedFields", "lastTransitionTime"}


def call(method, path, body=None):
    headers = {
        "Authorization": f"Bearer {config['users'][0]['user']['token']}",
        "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
    }
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(cluster["server"] + path, data, headers, method=method)
    try:
        with urllib.request.urlopen(request, context=context) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        return {"refused": error.code}


def until(condition):
    while not condition():
        time.sleep(0.02)


def show(label, value):
    """On short lines, which Terraform passes on whole."""
    steady = json.loads(
        json.dumps(value), object_hook=lambda fields: {key: fields[key] for key in fields.keys() - VARIES}
    )
    print(label, json.dumps(steady, sort_keys=True)[:1500])


def show_everything():
    """Every object that the cluster holds, and every kind that it serves."""
    groups = call("GET", "/apis")["groups"]
    for prefix in [
        "/api/v1",
        *sorted(f"/apis/{group['preferredVersion']['groupVersion']}" for group in groups),
    ]:
        for resource in sorted(call("GET", prefix)["resources"], key=lambda resource: resource["name"]):
            if "list" in resource["verbs"] and resource["name"] not in ("componentstatuses", "events"):
                print(prefix, resource["name"])
                for item in call("GET", f"{prefix}/{resource['name']}")["items"]:
                    if resource["name"] == "leases":
                        item["spec"] = sorted(item["spec"])
                    if "since" in item.get("data", {}):
                        del item["data"]
                    show(" ", item)
