log_level: debug
web_replicas: 1
worker_replicas: 1
disruption_budget: false
