from harmony_assets.studies.trends.compute import _metrics


def test_series_whose_names_give_one_key_keep_a_metric_each():
    rows = [
        {"figure": "accuracy", "against": "step", "benchmark": None, "series": name, "rho": rho}
        for name, rho in {"实验一": 0.1, "实验二": 0.2, "Run A": 0.3}.items()
    ]
    metrics = _metrics(rows)
    assert (sorted(metrics.values()), metrics["accuracy_rho/step/run-a"]) == ([0.1, 0.2, 0.3], 0.3)
