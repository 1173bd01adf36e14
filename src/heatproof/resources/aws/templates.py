"""The templates behind the load balancer, the database and the alarm.

The servers' images are those that Heat's versions boot. Any with heat-cfntools and yum will do.
"""

_READY = """
  WaitHandle: {type: AWS::CloudFormation::WaitConditionHandle}
  WaitCondition:
    type: AWS::CloudFormation::WaitCondition
    depends_on: SERVER
    properties: {Handle: {get_resource: WaitHandle}, Timeout: TIMEOUT}
"""

LOAD_BALANCER = """\
heat_template_version: 2021-04-16
description: A server that runs HAProxy, and follows the configuration in its metadata.
parameters:
  Config: {type: string}
  KeyName: {type: string, default: ""}
  LbFlavor: {type: string, default: m1.small}
  LbImageId: {type: string, default: Fedora-Cloud-Base-20141203-21.x86_64}
  LBTimeout: {type: number, default: 600}
  SecurityGroups: {type: json, default: []}
outputs:
  DNSName: {value: {get_attr: [LB_instance, PublicIp]}}
resources:
  User: {type: AWS::IAM::User}
  Key:
    type: AWS::IAM::AccessKey
    properties: {UserName: {get_resource: User}}
  LB_instance:
    type: AWS::EC2::Instance
    metadata:
      AWS::CloudFormation::Init:
        config:
          packages: {yum: {haproxy: [], cronie: []}}
          files:
            /etc/haproxy/haproxy.cfg: {content: {get_param: Config}, mode: "000644"}
    properties:
      ImageId: {get_param: LbImageId}
      InstanceType: {get_param: LbFlavor}
      KeyName: {get_param: KeyName}
      SecurityGroups: {get_param: SecurityGroups}
      UserData:
        str_replace:
          params:
            "%id%": {get_resource: Key}
            "%secret%": {get_attr: [Key, SecretAccessKey]}
            "%stack%": {get_param: OS::stack_id}
            "%handle%": {get_resource: WaitHandle}
          template: |
            #!/bin/bash
            set -e
            PATH=$PATH:/opt/aws/bin
            trap 'cfn-signal -e $? -r "HAProxy set-up ended" "%handle%"' EXIT
            install -d -m 700 /etc/cfn
            printf 'AWSAccessKeyId=%id%\\nAWSSecretKey=%secret%\\n' > /etc/cfn/cfn-credentials
            cat > /etc/cfn/follow <<EOF
            PATH=$PATH
            cfn-init -s %stack% -r LB_instance && systemctl reload-or-restart haproxy
            EOF
            cat > /etc/cfn/cfn-hup.conf <<EOF
            [main]
            stack=%stack%
            credential-file=/etc/cfn/cfn-credentials
            EOF
            cat > /etc/cfn/hooks.conf <<EOF
            [haproxy]
            triggers=post.update
            path=Resources.LB_instance.Metadata
            action=/bin/sh /etc/cfn/follow
            runas=root
            EOF
            setsebool -P haproxy_connect_any 1 || true
            /bin/sh /etc/cfn/follow
            echo "* * * * * root $(command -v cfn-hup) -f" > /etc/cron.d/cfn-hup
            systemctl enable haproxy crond
            systemctl start crond
""" + _READY.replace("SERVER", "LB_instance").replace("TIMEOUT", "{get_param: LBTimeout}")

DATABASE = """\
heat_template_version: 2021-04-16
description: A server that runs MariaDB, with one database and its owner.
parameters:
  DBInstanceClass: {type: string}
  DbImageId: {type: string, default: F19-x86_64-cfntools}
  KeyName: {type: string}
  Port: {type: string}
  Setup: {type: string, hidden: true}
outputs:
  Endpoint.Address: {value: {get_attr: [DatabaseInstance, PublicIp]}}
  Endpoint.Port: {value: {get_param: Port}}
resources:
  ServerSecurityGroup:
    type: AWS::EC2::SecurityGroup
    properties:
      GroupDescription: Lets in ping, SSH and the database's clients.
      SecurityGroupIngress:
        - {IpProtocol: icmp}
        - {IpProtocol: tcp, FromPort: "22", ToPort: "22"}
        - {IpProtocol: tcp, FromPort: {get_param: Port}, ToPort: {get_param: Port}}
  DatabaseInstance:
    type: AWS::EC2::Instance
    properties:
      ImageId: {get_param: DbImageId}
      InstanceType: {get_param: DBInstanceClass}
      KeyName: {get_param: KeyName}
      SecurityGroups: [{get_resource: ServerSecurityGroup}]
      UserData:
        str_replace:
          params:
            "%port%": {get_param: Port}
            "%setup%": {get_param: Setup}
            "%handle%": {get_resource: WaitHandle}
          template: |
            #!/bin/bash
            set -e
            PATH=$PATH:/opt/aws/bin
            trap 'cfn-signal -e $? -r "MariaDB set-up ended" "%handle%"' EXIT
            yum -y install mariadb mariadb-server
            printf '[mysqld]\\nport=%port%\\n' > /etc/my.cnf.d/port.cnf
            iptables -I INPUT -p tcp --dport %port% -j ACCEPT || true
            systemctl enable mariadb || systemctl enable mysqld
            systemctl start mariadb || systemctl start mysqld
            echo %setup% | base64 -d | mysql -u root
""" + _READY.replace("SERVER", "DatabaseInstance").replace("TIMEOUT", "600")

ALARM = """\
heat_template_version: 2021-04-16
description: A threshold alarm of Aodh's.
parameters:
  AlarmActions: {type: json}
  AlarmDescription: {type: string}
  ComparisonOperator: {type: string}
  Dimensions: {type: json}
  EvaluationPeriods: {type: number}
  InsufficientDataActions: {type: json}
  MetricName: {type: string}
  OKActions: {type: json}
  Period: {type: number}
  Statistic: {type: string}
  Threshold: {type: number}
resources:
  __alarm__:
    type: OS::Aodh::Alarm
    properties:
      alarm_actions: {get_param: AlarmActions}
      comparison_operator: {get_param: ComparisonOperator}
      description: {get_param: AlarmDescription}
      evaluation_periods: {get_param: EvaluationPeriods}
      insufficient_data_actions: {get_param: InsufficientDataActions}
      matching_metadata: {get_param: Dimensions}
      meter_name: {get_param: MetricName}
      ok_actions: {get_param: OKActions}
      period: {get_param: Period}
      repeat_actions: true
      statistic: {get_param: Statistic}
      threshold: {get_param: Threshold}
"""
