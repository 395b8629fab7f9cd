# What a Slicer build tree would include here is not needed to stage scripted modules.
