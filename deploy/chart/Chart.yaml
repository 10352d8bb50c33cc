apiVersion: v2
name: descheduler-host
description: A Kubernetes descheduler whose strategies are webhooks
type: application
version: 0.1.0
appVersion: 0.1.0
