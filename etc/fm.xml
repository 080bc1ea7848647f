<?xml version="1.0" encoding="UTF-8"?>
<!-- Settings for fm, the subnet manager. Most fabrics need none.
     To change one, take it out of its comment, and run "fmctl plan" and "fmctl reload".
     The values shown are the defaults; fm.xml(5) describes every setting. -->
<Config>
  <!-- The local port: mlx5_0, mlx5_0:1 or a port GUID. With auto, it is the one that fm
       used last, or else the first that has a link. -->
  <!-- <Port>auto</Port> -->

  <!-- 0 to 15. Of several subnet managers, the highest becomes master. -->
  <!-- <Priority>0</Priority> -->

  <!-- error, warning, info or debug -->
  <!-- <LogLevel>info</LogLevel> -->

  <Subnet>
    <!-- Give each subnet its own if a host is on more than one. -->
    <!-- <Prefix>0xfe80000000000000</Prefix> -->

    <!-- Each host port gets 2^Lmc LIDs. Changing this moves LIDs. -->
    <!-- <Lmc>0</Lmc> -->
  </Subnet>

  <Links>
    <!-- Upper limits; each link gets the most that both of its ends can do. -->
    <!-- <MaxMtu>10240</MaxMtu> -->
    <!-- <MaxVLs>15</MaxVLs> -->
  </Links>

  <!-- With no partitions, every port can reach every other. fm.xml(5) shows how to write
       Groups, Partitions and QoS. -->
</Config>
