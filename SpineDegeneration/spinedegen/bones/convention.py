"""The knee's label values, and what the segmentation network takes."""

BONES = {"femur": 1, "tibia": 2, "patella": 3}
CARTILAGE = {"femur": 4, "tibia": 5, "patella": 6}
MENISCI = 7

VOXEL_MM = 1.0
STRIDE = 32  # the network's input is a multiple of this along each axis
