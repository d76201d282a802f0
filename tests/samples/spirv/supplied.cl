kernel void blur(read_only image2d_t source, sampler_t sampler, write_only image2d_t target, global int *out)
{
    int x = get_global_id(0);
    write_imagef(target, (int2)(x, 0), read_imagef(source, sampler, (float2)(x, 0)));
    out[x] = get_image_channel_order(source);
}
