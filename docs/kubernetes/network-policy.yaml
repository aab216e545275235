# A start: nothing comes in, and Drover's pods reach only DNS and public HTTPS.
# That keeps them from your own network and the cloud's metadata. To limit them by name, send them through a proxy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: drover, namespace: drover }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/managed-by: drover }
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
      ports:
        - { protocol: UDP, port: 53 }
        - { protocol: TCP, port: 53 }
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports:
        - { protocol: TCP, port: 443 }
