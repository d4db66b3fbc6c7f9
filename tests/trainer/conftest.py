import pytest


@pytest.fixture
def mlflow(deployment, monkeypatch):
    """MLflow's own client, as ops."""
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_TRACKING_URI", deployment.home.address("registry"))
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", deployment.token)
    return MlflowClient()


@pytest.fixture
def answer(deployment, traffic):
    """`answer(model)` labels every waiting review truthfully, and returns those reviews."""
    flows, classes = traffic
    truth = dict(zip(flows.context["time"].tolist(), classes.tolist(), strict=True))

    def answer(model, **filters):
        gateway = deployment.gateway
        reviews = list(gateway.reviews(model, **filters))
        answers = {review.id: truth[review.flow.context["time"]] for review in reviews}
        for name in set(answers.values()):
            gateway.add_class(model, name)
        gateway.label_many(model, answers)
        return reviews

    return answer
