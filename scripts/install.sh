# shellcheck shell=bash
# Installers shared by the scripts. Each does nothing if its work is done already.

cache=${MILLRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/millrace}

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

have() { PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null; }

# apt_get ARGUMENT... runs apt-get quietly, through sudo for a normal user.
apt_get() {
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
	((EUID == 0)) || apt=(sudo "${apt[@]}")
	"${apt[@]}" "$@" >/dev/null
}

# apt_install PACKAGE... installs Debian packages.
apt_install() {
	have apt-get || die "install these with your system's package manager: $*"
	apt_get update
	apt_get install -y --no-install-recommends "$@"
}

# need COMMAND PACKAGE installs the Debian package unless the command exists.
need() { have "$1" || apt_install "$2"; }

# conda_install NAME VERSION installs a conda-forge package into $cache/NAME-VERSION.
conda_install() {
	local dir=$cache/$1-$2
	[[ -e $dir/.installed ]] && return
	have micromamba || die "installing $1 needs micromamba on the PATH"
	rm -rf "$dir"
	micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "$1=$2"
	touch "$dir/.installed"
}

# pip_install DIR NAME==VERSION... puts those Python packages into DIR, for PYTHONPATH.
pip_install() {
	local dir=$1
	shift
	[[ -e $dir/.installed ]] && return
	need pip3 python3-pip
	rm -rf "$dir"
	python3 -m pip install --quiet --only-binary :all: --root-user-action ignore --target "$dir" "$@"
	touch "$dir/.installed"
}

# maven_install DIR GROUP:ARTIFACT:VERSION... copies those jars, and the ones they need, into DIR.
maven_install() {
	local dir=$1 coordinates group artifact version
	shift
	[[ -e $dir/.installed ]] && return
	need java default-jre-headless
	need mvn maven
	rm -rf "$dir"
	mkdir -p "$dir"
	{
		echo '<project><modelVersion>4.0.0</modelVersion>'
		echo '<groupId>millrace</groupId><artifactId>jars</artifactId><version>0</version><dependencies>'
		for coordinates; do
			IFS=: read -r group artifact version <<<"$coordinates"
			echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version></dependency>"
		done
		echo '</dependencies></project>'
	} >"$dir/pom.xml"
	MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1" mvn --batch-mode --quiet --file "$dir/pom.xml" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$dir"
	touch "$dir/.installed"
}
