<?xml version="1.0" encoding="UTF-8"?>
<Config>
  <Port>mlx5_0:1</Port>
  <Routing><Lanes>2</Lanes><Roots>spine* 0x10</Roots></Routing>
  <Groups>
    <Group><Name>red</Name><Description>gpu-r*</Description><NodeType>host</NodeType></Group>
    <Group><Name>disks</Name><Guid>0x11 0002:c903:00a1:b2d1</Guid><Include>red</Include></Group>
  </Groups>
  <Partitions>
    <Partition><Name>red</Name><PKey>0x10</PKey><Full>red</Full><IndexZero>red</IndexZero></Partition>
    <Partition>
      <Name>data</Name><PKey>0x8030</PKey><Full>disks</Full><Limited>all</Limited>
      <Mtu>4096</Mtu><Rate>100</Rate><QKey>0xb1b</QKey><Enforce>no</Enforce><IPoIB>yes</IPoIB>
    </Partition>
  </Partitions>
  <QoS>
    <Class><Name>io</Name><SL>1</SL><Share>40%</Share><Partition>data</Partition></Class>
    <Class>
      <Name>cm</Name><SL>2</SL><Share>rest</Share>
      <ServiceId>0x1060000-0x106ffff</ServiceId><Mgid>ff12:601b::/32</Mgid>
    </Class>
  </QoS>
</Config>
