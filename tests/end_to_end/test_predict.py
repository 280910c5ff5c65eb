def test_predict_explains_without_running_the_provider(tfbisect):
    result = tfbisect.json("predict", "example:list-of-dynamic", "--provider", "2.29.0,2.30.0,9.0.0")
    good, bad, future = result["predictions"]
    assert (good["outcome"], bad["outcome"], bad["path"]) == ("pass", "crash", "spec.endpoints[0].rules")
    assert "spec.endpoints has exactly one element" in bad["explanation"]
    assert "rules has 2 items where the schema's type holds 1" in bad["explanation"]
    assert (future["outcome"], future["extrapolated"], bad["extrapolated"]) == ("crash", True, False)
    assert {each["confirmed"] for each in result["workarounds"]} == {None}

    text, _ = tfbisect("predict", "example:list-of-dynamic", "--confirm")
    assert "2.30.0 to 3." in text and "+ found    object({rules = tuple([object, object]), ...})" in text
    assert "Workaround, confirmed by a real run: Give spec.endpoints a second element" in text


def test_a_failure_outside_the_model_is_told_from_a_wrong_model(tfbisect, server):
    arguments = ("example:list-of-dynamic", "--provider", "2.25.0,2.25.1", "--server", server)
    outside, agreed = (cell["predicted"] for cell in tfbisect.json("matrix", *arguments)["cells"])
    assert (outside["outcome"], outside["agrees"], outside["agreement"]) == ("pass", False, "outside-model")
    assert agreed["agreement"] == "agrees"
    assert len(tfbisect.json("predict", *arguments)["predictions"]) == 2
