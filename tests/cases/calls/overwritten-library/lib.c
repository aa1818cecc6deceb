/* A plugin's file is overwritten in place between two loads, and emptied after them. */
const char padding[PADDING] = {1};

int NAME(int x)
{
    return x * 2 + PADDING;
}
