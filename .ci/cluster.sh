#!/usr/bin/env bash
# A throwaway one-node Kubernetes cluster that runs real Pods, for `make test-cluster`. It takes
# etcd, Kubernetes, Helm and ko from conda-forge;
# containerd, runc and the CNI plugins from Debian (unpacked into the cache, not installed).
#
#   cluster.sh up                           start it; prints the kubeconfig path on stdout
#   cluster.sh load-image PACKAGE NAME:TAG  build a Go package with ko, and give the node that image
#   cluster.sh exec COMMAND...              run COMMAND in the cluster's network, with KUBECONFIG and PATH set
#   cluster.sh down                         stop it and remove its state (the download cache stays)
#
# Settings, from the environment:
#   CLUSTER_DIR    state; keep it short, it holds sockets        ($TMPDIR/k8s-cluster)
#   CLUSTER_CACHE  downloaded programs                           (~/.cache/tenure-tools/cluster)
#   CLUSTER_BIN    a folder that already has the conda programs  ($CLUSTER_CACHE/conda/bin)
#   CLUSTER_PORT   first of ten loopback ports                   (18000)
#   CLUSTER_NET    host: the API is on this machine's loopback; Pods need hostNetwork: true.
#                  private: all of it is in a new network namespace; ordinary Pods get addresses
#                  on a bridge there and reach the node at 10.88.0.1; go in with `exec`.  (host)
#   CLUSTER_NODE   0 starts the control plane alone              (1)
#
# Everything runs under one init process in new PID, mount, cgroup, IPC and UTS namespaces, in a
# cgroup below the caller's. Killing that one recorded process ends every daemon and container.
# Commands started with `exec` stay the caller's to end.
# The machine's sysctls, routes and iptables are not changed. There is no kube-proxy or cluster
# DNS, so Services do not route. Needs root, Debian, Go and (first time) micromamba.
set -euo pipefail

DIR=${CLUSTER_DIR:-${TMPDIR:-/tmp}/k8s-cluster}
CACHE=${CLUSTER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tenure-tools/cluster}
BIN=${CLUSTER_BIN:-$CACHE/conda/bin}
PORT=${CLUSTER_PORT:-18000}
NET=${CLUSTER_NET:-host}
NODE=${CLUSTER_NODE:-1}
K8S_VERSION=1.34.3
SELF=$(readlink -f "$0")
ROOT=$(dirname "$SELF")/..
API=$PORT ETCD=$((PORT + 1)) PEER=$((PORT + 2)) KUBELET=$((PORT + 3)) STREAM=$((PORT + 4))
NO_PULLS=http://127.0.0.1:$((PORT + 9)) # containerd's proxy; nothing listens, so a pull fails on loopback
export PATH=$BIN:$CACHE/deb/usr/bin:$CACHE/deb/usr/sbin:$PATH:/usr/sbin:/sbin
export KUBECONFIG=$DIR/kubeconfig KUBECACHEDIR=$DIR/kubectl-cache

say() { echo "cluster: $*" >&2; }
die() { say "$*"; exit 1; }

# wait_for SECONDS WHAT COMMAND...
wait_for() {
	local end=$((SECONDS + $1)) what=$2
	shift 2
	until "$@" >/dev/null 2>&1; do
		((SECONDS < end)) || die "timed out waiting for $what; logs are in $DIR/log"
		sleep 0.2
	done
}

start_time() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | cut -d' ' -f20; }

# Prints the recorded pid, but only while it is still the process that `up` started.
init_pid() {
	local pid started
	[[ -f $DIR/init.pid ]] && read -r pid started <"$DIR/init.pid" &&
		[[ $(start_time "$pid") == "$started" ]] && echo "$pid"
}

install_tools() {
	mkdir -p "$CACHE"
	if ! [[ -x $BIN/kube-apiserver && -x $BIN/helm && -x $BIN/ko ]]; then
		say "installing Kubernetes $K8S_VERSION, etcd, Helm and ko from conda-forge"
		micromamba create -q -y -p "$CACHE/conda" -c conda-forge etcd kubernetes-helm=4.2.0 ko=0.18.1 \
			"kubernetes-server=$K8S_VERSION" "kubernetes-node=$K8S_VERSION" "kubernetes-client=$K8S_VERSION" >&2
	fi
	[[ $NODE == 1 ]] || return 0
	if [[ ! -d $CACHE/deb ]]; then
		say "unpacking containerd, runc and the CNI plugins from Debian"
		local tmp deb
		tmp=$(mktemp -d "$CACHE/download.XXXXXX")
		apt-get update -qq >&2
		(cd "$tmp" && apt-get download -qq -o APT::Sandbox::User=root containerd runc containernetworking-plugins >&2)
		for deb in "$tmp"/*.deb; do dpkg-deb -x "$deb" "$tmp/root"; done
		mv "$tmp/root" "$CACHE/deb"
		rm -r "$tmp"
	fi
}

write_config() {
	local token node_ip=127.0.0.1
	token=$(openssl rand -hex 24)
	# One self-signed certificate serves the API and the kubelet, and is the API's client certificate.
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=cluster \
		-addext subjectAltName=IP:127.0.0.1,IP:10.88.0.1 -keyout "$DIR/tls.key" -out "$DIR/tls.crt" 2>/dev/null
	openssl genrsa -out "$DIR/sa.key" 2048 2>/dev/null
	echo "$token,admin,admin,system:masters" >"$DIR/tokens.csv"
	cat >"$KUBECONFIG" <<-END
		apiVersion: v1
		kind: Config
		current-context: local
		clusters: [{name: local, cluster: {server: "https://127.0.0.1:$API", certificate-authority: "$DIR/tls.crt"}}]
		users: [{name: admin, user: {token: "$token"}}]
		contexts: [{name: local, context: {cluster: local, user: admin}}]
	END

	mkdir -p "$DIR/cni"
	local plugin='{"type": "loopback"}'
	if [[ $NET == private ]]; then
		node_ip=10.88.0.1
		plugin='{"type": "bridge", "bridge": "pods0", "ipam": {"type": "host-local", "subnet": "10.88.0.0/16"}}'
	fi
	echo "{\"cniVersion\": \"0.4.0\", \"name\": \"pods\", \"plugins\": [$plugin]}" >"$DIR/cni/10-pods.conflist"
	echo "$node_ip" >"$DIR/node-ip"
	: >"$DIR/resolv.conf"
	cat >"$DIR/containerd.toml" <<-END
		version = 2
		disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs"]
		grpc.address = "$DIR/containerd.sock"
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "docker.io/library/pause:local"
		stream_server_address = "127.0.0.1"
		stream_server_port = "$STREAM"
		disable_apparmor = true
		disable_hugetlb_controller = true
		restrict_oom_score_adj = true # lowering it takes CAP_SYS_RESOURCE, so do not ask
		cni.bin_dir = "$CACHE/deb/usr/lib/cni"
		cni.conf_dir = "$DIR/cni"
	END
	cat >"$DIR/kubelet.yaml" <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		address: $node_ip
		port: $KUBELET
		healthzPort: 0
		tlsCertFile: $DIR/tls.crt
		tlsPrivateKeyFile: $DIR/tls.key
		authentication: {anonymous: {enabled: false}, webhook: {enabled: false}, x509: {clientCAFile: $DIR/tls.crt}}
		authorization: {mode: AlwaysAllow}
		containerRuntimeEndpoint: unix://$DIR/containerd.sock
		cgroupDriver: cgroupfs
		failCgroupV1: false
		failSwapOn: false
		protectKernelDefaults: true
		makeIPTablesUtilChains: false
		oomScoreAdj: $(cat /proc/self/oom_score_adj)
		maxOpenFiles: $(ulimit -Hn)
		maxPods: 250
		resolvConf: $DIR/resolv.conf
		volumePluginDir: /var/lib/volume-plugins
		# Imported images cannot be pulled again, and the disk is shared: never collect or evict.
		imageGCHighThresholdPercent: 100
		imageGCLowThresholdPercent: 99
		evictionHard: {memory.available: 100Mi}
	END
}

# Prints "MOUNTPOINT TYPE OPTIONS CALLER'S-CGROUP" for each mounted cgroup hierarchy.
hierarchies() {
	local target type options id names path
	findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | while read -r target type options; do
		while IFS=: read -r id names path; do
			if [[ $type == cgroup2 && $id == 0 || $type == cgroup && $id != 0 && ,$options, == *,$names,* ]]; then
				echo "$target $type $options ${path%/}"
			fi
		done </proc/self/cgroup
	done
}

# Moves into a new child cgroup in every hierarchy, then starts init in new namespaces.
enter() {
	local target type options path group file flags=()
	hierarchies >"$DIR/hierarchies"
	while read -r target type options path; do
		group=$target$path/k8s-cluster-$PORT-$$
		mkdir "$group"
		echo "$group" >>"$DIR/cgroups"
		if [[ $type == cgroup && $options == *cpuset* ]]; then
			for file in cpuset.cpus cpuset.mems; do cat "$target$path/$file" >"$group/$file"; done
		fi
		echo $$ >"$group/cgroup.procs"
	done <"$DIR/hierarchies"
	[[ $NET == private ]] && flags=(--net)
	exec unshare --pid --fork --kill-child --mount --cgroup --ipc --uts "${flags[@]}" bash "$DIR/cluster.sh" _init
}

daemon() { "$@" >"$DIR/log/$1.log" 2>&1 & }

# PID 1 of the cluster.
init() {
	local pid target type options path setting node_ip
	read -r pid _ </proc/self/stat # /proc is still the machine's, so this is the outside pid
	echo "$pid $(start_time "$pid")" >"$DIR/init.pid"
	node_ip=$(<"$DIR/node-ip")

	mount -n -t proc proc /proc
	mkdir -p "$DIR"/var/{lib,log}
	mount -n -t tmpfs tmpfs /run
	mount --bind "$DIR/var/lib" /var/lib
	mount --bind "$DIR/var/log" /var/log
	# Show only the cluster's own cgroup subtree.
	umount -R /sys/fs/cgroup
	grep -q '^/sys/fs/cgroup ' "$DIR/hierarchies" || mount -t tmpfs tmpfs /sys/fs/cgroup
	while read -r target type options path; do
		mkdir -p "$target"
		mount -t "$type" -o "$options" "$type" "$target"
	done <"$DIR/hierarchies"
	# The kubelet wants these machine-wide values and would set them. Give it files that say so instead.
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		echo "${setting#*=}" >"/run/sysctl.${setting##*/}"
		mount --bind "/run/sysctl.${setting##*/}" "/proc/sys/${setting%=*}"
	done
	mount --make-rshared /
	if [[ $NET == private ]]; then
		ip link set lo up
		ip link add pods0 address 02:00:0a:58:00:01 type bridge
		ip addr add 10.88.0.1/16 dev pods0
		ip link set pods0 up
	fi

	daemon etcd --data-dir /var/lib/etcd --logger zap --unsafe-no-fsync \
		--listen-client-urls "http://127.0.0.1:$ETCD" --advertise-client-urls "http://127.0.0.1:$ETCD" \
		--listen-peer-urls "http://127.0.0.1:$PEER" --initial-advertise-peer-urls "http://127.0.0.1:$PEER" \
		--initial-cluster "default=http://127.0.0.1:$PEER"
	daemon kube-apiserver --etcd-servers "http://127.0.0.1:$ETCD" \
		--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$API" --endpoint-reconciler-type none \
		--tls-cert-file "$DIR/tls.crt" --tls-private-key-file "$DIR/tls.key" \
		--token-auth-file "$DIR/tokens.csv" --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/24 \
		--service-account-issuer https://kubernetes.default.svc \
		--service-account-key-file "$DIR/sa.key" --service-account-signing-key-file "$DIR/sa.key" \
		--kubelet-client-certificate "$DIR/tls.crt" --kubelet-client-key "$DIR/tls.key" \
		--kubelet-preferred-address-types InternalIP
	if [[ $NODE == 1 ]]; then
		HTTP_PROXY=$NO_PULLS HTTPS_PROXY=$NO_PULLS NO_PROXY= no_proxy= daemon containerd --config "$DIR/containerd.toml"
	fi
	wait_for 90 "the API server" kubectl get --raw /readyz
	daemon kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
		--service-account-private-key-file "$DIR/sa.key" --root-ca-file "$DIR/tls.crt" \
		--flex-volume-plugin-dir /var/lib/volume-plugins
	daemon kube-scheduler --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false
	if [[ $NODE == 1 ]]; then
		wait_for 30 containerd test -S "$DIR/containerd.sock"
		# The kubelet refuses a loopback --node-ip, but takes the address from a node name that is one.
		daemon kubelet --config "$DIR/kubelet.yaml" --kubeconfig "$KUBECONFIG" --hostname-override "$node_ip"
	fi
	wait
}

in_cluster() {
	local pid
	pid=$(init_pid) || die "not running"
	nsenter --target "$pid" "$@"
}

node_ready() {
	in_cluster --net kubectl get nodes -o 'jsonpath={.items[0].status.conditions[?(@.type=="Ready")].status}{.items[0].spec.taints}' |
		grep -qx True
}

up() {
	[[ $NET == host || $NET == private ]] || die "CLUSTER_NET must be host or private"
	((EUID == 0)) || die "must run as root"
	if init_pid >/dev/null; then
		echo "$KUBECONFIG"
		return
	fi
	down
	install_tools
	mkdir -m 700 "$DIR"
	mkdir "$DIR/log"
	cp "$SELF" "$DIR/cluster.sh" # also marks the folder as one that `down` may remove
	write_config
	setsid -f bash "$DIR/cluster.sh" _enter </dev/null >"$DIR/log/init.log" 2>&1
	wait_for 10 "the init process" init_pid
	wait_for 120 "the control plane" in_cluster --net kubectl get serviceaccount default
	if [[ $NODE == 1 ]]; then
		load_image ./internal/testing/testcluster/pause pause:local
		wait_for 120 "the node" node_ready
	fi
	echo "$KUBECONFIG"
}

# The image is built as .ko.yaml says, but on an empty base, so that no registry is needed.
load_image() {
	[[ $# == 2 && $2 =~ ^[a-z0-9][a-z0-9._-]*:[A-Za-z0-9._-]+$ ]] || die "usage: load-image PACKAGE NAME:TAG, as in: load-image ./examples/orders orders:v1"
	init_pid >/dev/null || die "not running"
	local tmp
	tmp=$(mktemp -d "$DIR/image.XXXXXX")
	(cd "$ROOT" && CGO_ENABLED=0 VERSION=${2#*:} KO_DOCKER_REPO=docker.io/library/${2%:*} go run -trimpath ./internal/testing/testcluster/emptybase \
		ko build --bare --tags "${2#*:}" --platform "linux/$(go env GOARCH)" --sbom none --push=false --tarball "$tmp/image.tar" "$1") >"$tmp/log" 2>&1 ||
		die "could not build $1: $(<"$tmp/log")"
	in_cluster --mount --pid ctr --address "$DIR/containerd.sock" --namespace k8s.io images import - <"$tmp/image.tar" >/dev/null
	rm -r "$tmp"
	say "loaded $2"
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

down() {
	[[ -e $DIR ]] || return 0
	[[ -f $DIR/cluster.sh && -d $DIR/log ]] || die "$DIR was not made by this script; leaving it alone"
	local pid group
	# When a PID namespace's init dies the kernel ends all its processes, and their mounts go too.
	if pid=$(init_pid); then kill -KILL "$pid"; fi
	if [[ -f $DIR/cgroups ]]; then
		while read -r group; do wait_for 60 "$group to empty" remove_cgroup "$group"; done <"$DIR/cgroups"
	fi
	rm -rf --one-file-system "$DIR"
}

case ${1:-} in
up) up ;;
down) down ;;
load-image) load_image "${@:2}" ;;
exec) in_cluster --net -- "${@:2}" ;;
_enter) enter ;;
_init) init ;;
*) sed -n '2,/^set /s/^# \{0,1\}//p' "$SELF" >&2; exit 2 ;;
esac
