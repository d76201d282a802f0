#version 450
layout(local_size_x = 512) in;
layout(binding = 0) buffer Data { uint data[]; };
shared uvec4 tile[512];

void main() {
    uint id = gl_LocalInvocationID.x;
    tile[id] = uvec4(data[id]);
    barrier();
    data[id] = uint(tile[data[id] % 512u]);
}
