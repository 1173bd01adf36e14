"""What runs in a guest to give user data the effect that it has under Heat."""

OUTPUT_LOGGING = """#cloud-config
output:
  all: "| tee -a /var/log/cloud-init-output.log"
"""

# Templates call cfn-init and cfn-signal in /opt/aws/bin, where this command links them.
BOOTHOOK = """#!/bin/sh
if command -v cfn-create-aws-symlinks >/dev/null; then
    cfn-create-aws-symlinks
fi
exit 0
"""

# heat-cfntools looks in the first folder, and its older versions in the second.
PART_HANDLER = """#part-handler
import os

FOLDERS = ("/var/lib/heat-cfntools", "/var/lib/cloud/data")


def list_types():
    return ["text/x-cfninitdata"]


def handle_part(data, ctype, filename, payload):
    for folder in FOLDERS:
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o700)
    if ctype not in list_types():
        return
    content = payload if isinstance(payload, bytes) else payload.encode("utf-8")
    for folder in FOLDERS:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        with os.fdopen(os.open(os.path.join(folder, filename), flags, 0o600), "wb") as file:
            file.write(content)
"""

# Left to itself, a shell would run any text, such as a cloud-config, as commands.
RUN_USER_DATA = """#!/bin/sh
script=/var/lib/heat-cfntools/cfn-userdata
log=/var/log/heat-provision.log
touch "$log" && chmod 600 "$log" && chmod 700 "$script" || exit
status=0
{
    echo "Running $script at $(date)"
    if [ "$(head -c 2 "$script")" = '#!' ]; then
        "$script"
        status=$?
    else
        echo "Nothing to run: the user data does not start with #!"
    fi
    echo "Ended with status $status at $(date)"
} >>"$log" 2>&1
cat "$log" >&2
[ "$status" = 0 ] || exit "$status"
touch /var/lib/heat-cfntools/provision-finished
"""
