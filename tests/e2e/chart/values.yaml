image: {repository: registry.invalid/operator, tag: v1.7.0}
greeting: default
