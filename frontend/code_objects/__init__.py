"""AMDGPU code objects, and the bundles, executables and libraries that hold them."""
