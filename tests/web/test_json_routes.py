import jsonschema
from sites import serving
from support import upfix_json

from upfix.api.demo import OVERREAD


def closed(description):
    """The components, with no field allowed that they do not describe."""
    schemas = description["components"]["schemas"]
    return {"schemas": {name: schema | {"additionalProperties": False} for name, schema in schemas.items()}}


def test_answers_equal_the_commands_and_fit_the_description(example, demo_home):
    with serving(demo_home, "--tree", example / "app") as client:
        description = client.get("/openapi.json").json()
        answers = {}
        for path, methods in description["paths"].items():
            answers[path] = client.get(path.format(id=OVERREAD, number=1)).raise_for_status().json()
            schema = methods["get"]["responses"]["200"]["content"]["application/json"]["schema"]
            jsonschema.validate(answers[path], schema | {"components": closed(description)})
            assert path in client.get("/api").text
        assert answers["/api/fixes/{id}"] == upfix_json("show", OVERREAD)
        assert answers["/api/scans/{number}"] == upfix_json("fix", example / "app")
        assert answers["/api/stats"]["advisories"] == 3

        review = {"action": "review", "state": "accepted", "text": "Mine."}
        assert client.post(f"/api/fixes/{OVERREAD}", json=review).json()["explanation_author"] == "person"
        stale = review | {"text": "Not mine.", "version": answers["/api/fixes/{id}"]["explanation_version"]}
        assert client.post(f"/api/fixes/{OVERREAD}", json=stale).status_code == 409
        refused = client.post(f"/api/fixes/{OVERREAD}", json=review | {"state": "perhaps"})
        assert refused.status_code == 400 and refused.json()["error"].startswith("state")


def test_a_name_that_is_not_utf8_is_answered(site):
    assert site.get("/api/fixes/X-1%2F..%2Fy%23z").json()["patches"][1]["branches"] == ["old\udcff"]
