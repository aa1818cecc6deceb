/* Go execs by its own system call, so its children inherit the guest's variables. One that uses
   musl must not be harmed by them, and hands them on to one that can load the guest. */
int api_work(int x)
{
    return x * 2 + 1000;
}
