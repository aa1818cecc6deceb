/* Built with -DNAME=..., to give libraries that differ in nothing but a name. */
int NAME(int value)
{
    return 3 * value + 1;
}
