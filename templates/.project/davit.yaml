# yaml-language-server: $schema=./davit.schema.json

# This tells the project from others that deploy to the same clusters.
name: shop

releases:
  shop:
    namespace: shop
    filenames: [templates]
    createNamespace: true
    # The example has a CRD, which is cluster-scoped.
    clusterWide: true

# Put the contexts of your kubeconfig here. Add `server: URL` to pin a cluster to its address.
clusters:
  staging: { context: staging }
  production: { context: production }

environments:
  staging:
    waves: [[staging]]
    bindings: ['@bindings/staging.yaml']
  production:
    waves: [[production]]
    bindings: ['@bindings/production.yaml']
    rollbackOnFailure: true
