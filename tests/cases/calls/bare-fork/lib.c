/* _Fork runs no fork handlers, so the first that cua hears of its child may come from a thread that
   soon ends, or from a grandchild that borrows its memory. */
int api_work(int x)
{
    return x * 2 + 1;
}
