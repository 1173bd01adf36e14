HeatTemplateFormatVersion: "2012-12-12"
Description: One of each of CloudFormation's network and volume types.
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.9.0.0/16}}
  Front:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: {Ref: Vpc}, CidrBlock: 10.9.0.0/24}
  Back:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: {Ref: Vpc}, CidrBlock: 10.9.1.0/24}
  Table: {Type: AWS::EC2::RouteTable, Properties: {VpcId: {Ref: Vpc}}}
  FrontRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {RouteTableId: {Ref: Table}, SubnetId: {Ref: Front}}
  Gateway: {Type: AWS::EC2::InternetGateway}
  WayOut:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: {Ref: Vpc}, InternetGatewayId: {Ref: Gateway}}
  Firewall:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Lets the web in.
      SecurityGroupIngress:
        - {IpProtocol: icmp, FromPort: "-1", ToPort: "-1", CidrIp: 0.0.0.0/0}
        - {IpProtocol: tcp, FromPort: "80", ToPort: "80", CidrIp: 0.0.0.0/0}
  Nic:
    Type: AWS::EC2::NetworkInterface
    Properties: {SubnetId: {Ref: Back}, PrivateIpAddress: 10.9.1.9, GroupSet: [{Ref: Firewall}]}
  Server:
    Type: AWS::EC2::Instance
    Properties: {ImageId: cirros, InstanceType: m1.tiny, SubnetId: {Ref: Front}}
  FrontIp:
    Type: AWS::EC2::EIP
    DependsOn: [WayOut, FrontRoutes]
    Properties: {InstanceId: {Ref: Server}}
  BackIp: {Type: AWS::EC2::EIP}
  BackLink:
    Type: AWS::EC2::EIPAssociation
    Properties:
      AllocationId: {"Fn::GetAtt": [BackIp, AllocationId]}
      NetworkInterfaceId: {Ref: Nic}
  Disk:
    Type: AWS::EC2::Volume
    Properties: {Size: 1, AvailabilityZone: {"Fn::GetAtt": [Server, AvailabilityZone]}}
  Mount:
    Type: AWS::EC2::VolumeAttachment
    Properties: {InstanceId: {Ref: Server}, VolumeId: {Ref: Disk}, Device: /dev/vdc}
Outputs:
  Front: {Value: {Ref: FrontIp}}
  Back: {Value: {"Fn::GetAtt": [Nic, PrivateIpAddress]}}
