# All that Belljar needs in a namespace. Bind the role to whoever runs it:
#   kubectl -n NAMESPACE apply -f rbac.yaml
#   kubectl -n NAMESPACE create rolebinding belljar --role belljar --user USER
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: belljar
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, list, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, list, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
