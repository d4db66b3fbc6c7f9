"""A deployment as one zip file: the store's rows, and every version's files from MLflow.

It depends on neither the kind of database nor where artifacts live, so it also moves a deployment.
"""
