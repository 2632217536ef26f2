"""Results in MLflow. The only importer of mlflow."""
