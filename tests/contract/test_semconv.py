import json

import jsonschema
import pytest
import yaml

from scripts.generate import generated_files, load_registry
from tests.support.needs import ROOT, shared


def test_generated_files_have_not_drifted():
    for path, text in generated_files():
        assert path.read_text("utf-8") == text, f"{path} is out of date; run `make generate`"


@pytest.mark.parametrize("path", sorted((ROOT / "semconv").glob("*.yaml")), ids=lambda path: path.name)
def test_the_registry_follows_weavers_schemas(path):
    schema = "definition-manifest.v2.json" if path.stem == "manifest" else "semconv.schema.v2.json"
    jsonschema.validate(
        yaml.safe_load(path.read_text("utf-8")), json.loads(shared(f"public/weaver/{schema}").read_text())
    )


def test_every_reference_is_defined():
    registry = load_registry()
    defined = {attribute["key"] for attribute in registry["attributes"]}
    signals = [*registry["spans"], *registry["metrics"], *registry["attribute_groups"]]
    assert {entry["ref"] for signal in signals for entry in signal.get("attributes", []) if "ref" in entry} <= defined
