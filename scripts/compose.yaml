# A team's gateway on one machine: HAProxy, two replicas and Redis. docs/team.md says how to fill secrets/.
name: headroom

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped

x-gateway: &gateway
  <<: *confined
  build:
    context: ..
    dockerfile: scripts/Containerfile
  environment:
    HEADROOM_STORE: "@/run/secrets/store-url"
    HEADROOM_STORE_MB: "8192"
  secrets: [gateway.pem, store-url]
  tmpfs: ["/state:uid=10001,gid=10001,mode=700"]
  networks: [default, store]
  depends_on: [redis]
  stop_grace_period: 130s # A replica drains for up to 120 s.

services:
  balancer:
    <<: *confined
    image: haproxy:lts
    user: haproxy
    ports: ["443:8443"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    depends_on: [gateway1, gateway2]

  gateway1: *gateway
  gateway2: *gateway

  redis:
    <<: *confined
    image: redis:7
    user: redis
    command: [redis-server, /run/secrets/redis.conf, --appendonly, "yes", --maxmemory-policy, noeviction]
    secrets: [redis.conf]
    volumes: ["redis:/data"]
    networks: [store]

networks:
  store:
    internal: true

volumes:
  redis:

secrets:
  gateway.pem:
    file: secrets/gateway.pem
  redis.conf:
    file: secrets/redis.conf
  store-url:
    file: secrets/store-url
