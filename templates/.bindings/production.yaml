log_level: info
web_replicas: 3
worker_replicas: 2
disruption_budget: true
