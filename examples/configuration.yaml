# Settings for the controller. This is a file that it reads at start, and not an object for kubectl.
#
#   pykueue up --config examples/configuration.yaml
apiVersion: config.kueue.x-k8s.io/v1
kind: Configuration
waitForPodsReady:
  timeout: 2m # a Job whose pods are not all ready by then gives its quota back and waits again
  requeuingStrategy:
    backoffLimitCount: 3 # and is deactivated the fourth time
fairSharing: # teams in a cohort get equal shares of the idle quota
  preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]
objectRetentionPolicies:
  workloads:
    afterFinished: 1h
