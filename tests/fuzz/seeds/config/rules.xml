<Config>
  <Subnet><FixedLids>0x11=8 0x21=12</FixedLids></Subnet>
  <Security><AllowedManagers>0x11 0x21</AllowedManagers></Security>
  <Http><Listen>[::1]:9615</Listen></Http>
  <Groups>
    <Group><Name>a</Name><PortGuid>0x10-0x20</PortGuid><Except>switches</Except></Group>
    <Group><Name>b</Name><SystemGuid>0x30</SystemGuid></Group>
  </Groups>
  <Partitions><Partition><Name>p</Name><PKey>5</PKey><Both>a b</Both><SL>1</SL></Partition></Partitions>
  <PathRules>
    <Rule>
      <Name>r</Name><From>a</From><To>b</To><ServiceId>1-9</ServiceId><PKey>1-5</PKey>
      <QosClass>3</QosClass><SL>0</SL><UsePKey>5</UsePKey><MaxMtu>2048</MaxMtu>
      <MaxRate>40</MaxRate><PacketLife>1s</PacketLife>
    </Rule>
  </PathRules>
  <MulticastGroups>
    <MulticastGroup>
      <Name>m</Name><PKey>5</PKey><Mgid>ff12::1</Mgid><TClass>1</TClass><FlowLabel>2</FlowLabel>
    </MulticastGroup>
  </MulticastGroups>
</Config>
