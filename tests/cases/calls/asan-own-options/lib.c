/* AddressSanitizer wants to be the first library, and this program sets its options itself. */
int api_work(int x)
{
    return x * 2 + 1;
}
